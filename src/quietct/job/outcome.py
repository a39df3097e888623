"""How a job ended."""

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from quietct.job.record import Record
from quietct.privacy import printable

_MOST_LINES = 20


@dataclass(frozen=True)
class Outcome:
    result: Record
    """What result.json holds."""
    inputs: tuple[str, ...]
    """Masked, since a folder may be named after the patient."""
    report: Path
    all_dicom: bool
    """No file was foreign, apart from the side files that gateways leave."""

    def _with_status(self, status: str) -> list[Record]:
        return [record for record in self.result["series"] if record["status"] == status]

    def exit_status(self, gateway: bool = False) -> int:
        return 1 if self.causes(gateway) else 0

    def causes(self, gateway: bool = False) -> list[str]:
        """One line for each thing that makes the exit status 1. A gateway sends localizers as a matter of course."""
        series, skipped = self.result["series"], self._with_status("skipped")
        causes = [
            f"{label(record)} {'failed' if record['status'] == 'failed' else 'is not auditable'}: {record['reason']}"
            for record in series
            if record["status"] == "failed" or record["verdict"] == "not_auditable"
        ]
        if causes or self._with_status("done") or (gateway and skipped and self.all_dicom):
            return causes
        reasons = Counter(entry["reason"] for entry in [*skipped, *self.result["ignored_files"]])
        why = "; ".join(reason for reason, _ in reasons.most_common(3)) or "it holds no files"
        return [printable(f"no CT to work on in {' and '.join(self.inputs)}: {why}")]

    def summary(self) -> str:
        done, counts = self._with_status("done"), Counter(record["status"] for record in self.result["series"])
        worst_first = sorted(done, key=lambda record: record["verdict"] == "pass")
        lines = [_verdict_line(record) for record in worst_first]
        lines += [f"skipped  {label(record)}: {record['reason']}" for record in self._with_status("skipped")]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more"]
        lines.append(
            f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed; "
            f"{_counted(len(self.result['ignored_files']), 'file')} ignored. See {self.report}"
        )
        return "\n".join(map(printable, lines))

    def announce(self, gateway: bool = False) -> int:
        """Prints the summary, and the causes of failure to standard error. Returns the exit status."""
        print(self.summary(), flush=True)
        for cause in self.causes(gateway):
            print(f"quietct: {cause}", file=sys.stderr)
        return self.exit_status(gateway)


def label(record: Record) -> str:
    if record["series_number"] is None and not record["source_series_uid"]:
        return record["files"][0] if record["files"] else "a series"
    name = record["source_series_uid"] if record["series_number"] is None else record["series_number"]
    part = f" part {record['part']}" if record.get("part") else ""
    return f"series {name}{part} ({_counted(record['slice_count'], 'slice')})"


def _verdict_line(record: Record) -> str:
    facts, findings = [], record["findings"]
    if record["noise_before_hu"] is not None and record["noise_after_hu"] is not None:
        facts.append(f"noise {record['noise_before_hu']:.1f} to {record['noise_after_hu']:.1f} HU")
    if record["rsi"] is not None:
        restored = sum(finding["restored"] for finding in findings)
        facts.append(f"RSI {record['rsi']:.3f}")
        facts.append(_counted(len(findings), "finding") + (f" ({restored} restored)" if restored else ""))
    verdict = (record["verdict"] or "done").upper().replace("_", " ")
    return f"{verdict:8} {label(record)}: {', '.join([*facts, 'in ' + record['folder']])}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
