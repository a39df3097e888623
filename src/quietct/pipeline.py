"""The job: load, select, denoise, audit, write, finish. The command line, the Deploy graph and Ray all run this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from quietct.errors import QuietCTError
from quietct.formats import Scan
from quietct.formats.discovery import Contents, discover
from quietct.job import stages
from quietct.job.case import Case, Stage
from quietct.job.outcome import Outcome, label
from quietct.job.output import REPORT, RESULT, OutputFolder, write_json
from quietct.job.progress import Watcher
from quietct.job.record import Record, document, new_record
from quietct.job.settings import Settings
from quietct.privacy import PatientMask

__all__ = ["AuditJob", "Case", "Job", "Outcome", "SimulationJob"]

Executor = Callable[[Sequence[Case]], Iterable[Case]]
"""Takes cases through `stages.process` elsewhere, and yields them as they end."""


class Job:
    """Denoises and audits all that is in a folder. A bad series never raises: its record says what went wrong."""

    _KIND = stages.DENOISED

    def __init__(
        self, source: Path, output: Path, settings: Settings | None = None, watcher: Watcher | None = None
    ) -> None:
        self.settings, self.watcher = settings or Settings(), watcher or Watcher()
        self._sources, self._output = [Path(source).absolute()], OutputFolder(Path(output).absolute())
        self._cases: list[Case] = []
        self._left_out: list[Record] = []
        self._ignored: list[Record] = []
        self._all_dicom = True
        self._mask = PatientMask(())
        self._process: Stage = stages.process

    def run(self, executor: Executor | None = None) -> Outcome:
        cases = self.select(self.load())
        for count, case in enumerate(executor(cases) if executor else self._in_turn(cases), 1):
            self._cases[case.number] = case
            state = "done before" if case.reused else case.record["status"]
            self.watcher.note(f"[{count}/{len(cases)}] {label(case.record)}: {state}" if executor else f"  {state}")
        return self.finish()

    def _in_turn(self, cases: Sequence[Case]) -> Iterator[Case]:
        for count, case in enumerate(cases, 1):
            self.watcher.note(f"[{count}/{len(cases)}] {label(case.record)}")
            yield self._process(case, self.watcher)

    def load(self) -> list[Contents]:
        """Reads the headers of each input folder."""
        for source in self._sources:
            if not source.exists():
                raise QuietCTError(f"{source}: no such folder or file")
        self._output.prepare()
        return self._discover(self._output.own_paths(self._KIND))

    def select(self, inventory: Sequence[Contents]) -> list[Case]:
        """The work to do, without pixels. All else in the input is accounted for here."""
        self._mask = PatientMask(text for contents in inventory for text in contents.identifiers)
        for contents, side in zip(inventory, self._sides(), strict=True):
            for item in contents.left_out:
                self._leave_out(item.facts | side, item.status, item.reason, item.paths, contents.root)
            for file in contents.ignored:
                (path,) = self._names([file.path], contents.root)
                reason = self._mask(file.reason) if file.is_dicom else file.reason  # A copy names its twin.
                self._ignored.append({"path": path, "reason": reason, **side})
                self._all_dicom &= file.is_dicom or file.path.suffix.lower() == ".json"
        self._add_cases(inventory)
        return list(self._cases)

    def denoise(self, case: Case) -> Case:
        self.watcher.note(f"[{case.number + 1}/{len(self._cases)}] {label(case.record)}")
        return stages.denoise(case, self.watcher)

    def audit(self, case: Case) -> Case:
        return stages.audit(case, self.watcher)

    def write(self, case: Case) -> Case:
        self._cases[case.number] = stages.write(case, self.watcher)
        return case

    def finish(self) -> Outcome:
        """Writes result.json and report.html, for the series of earlier runs of the same job too."""
        for case in self._cases:
            if case.record["status"] is None:
                case.record |= {"status": "failed", "reason": "the job ended before this series was done"}
            if case.record["status"] != "done":
                paths = [*case.scan.paths, *(case.partner.paths if case.partner else ())]
                case.record["reason"] = self._mask.in_text(case.record["reason"], paths)
        result = document([*(case.record for case in self._cases), *self._left_out], self._ignored)
        with self._output.summary_file(RESULT) as path:
            write_json(path, result)
        inputs = tuple(self._mask(str(source)) for source in self._sources)
        return Outcome(result, inputs, self._write_report(result), self._all_dicom)

    def _write_report(self, result: Record) -> Path:
        from quietct.report import write_report

        with self._output.summary_file(REPORT) as path:
            write_report(path, result)
        return self._output.path / REPORT

    def _discover(self, own: list[Path]) -> list[Contents]:
        return [discover(self._sources[0], rules=self.settings.rules, exclude=own)]

    def _sides(self) -> list[Record]:
        """What tells the entries of each input folder apart."""
        return [{}]

    def _add_cases(self, inventory: Sequence[Contents]) -> None:
        (contents,) = inventory
        for scan in contents.scans:
            self._add_case(scan, contents.root)

    def _add_case(self, scan: Scan, root: Path, partner: Scan | None = None, **entries: object) -> None:
        record = new_record(scan.describe(), **entries, files=self._names(scan.paths, root))
        self._cases.append(Case(len(self._cases), scan, self.settings, self._output, record, partner))

    def _leave_out(self, facts: Record, status: str, reason: str, paths: Sequence[Path], root: Path) -> None:
        reason = self._mask.in_text(reason, paths)
        self._left_out.append(new_record(facts, status=status, reason=reason, files=self._names(paths, root)))

    def _names(self, paths: Sequence[Path], root: Path) -> list[str]:
        return [self._mask(path.relative_to(root).as_posix()) for path in dict.fromkeys(paths)]


class AuditJob(Job):
    """Audits each series that another denoiser made, against its original."""

    _KIND = stages.AUDIT

    def __init__(
        self,
        original: Path,
        denoised: Path,
        output: Path,
        denoiser: str | None = None,
        settings: Settings | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        super().__init__(original, output, settings, watcher)
        self._sources.append(Path(denoised).absolute())
        self._denoiser = denoiser

    def _discover(self, own: list[Path]) -> list[Contents]:
        """Rules choose the denoised series, and what they choose is no original: one folder can then hold both."""
        (original, denoised), rules = self._sources, self.settings.rules
        after = discover(denoised, rules=rules, accept_denoised=True, exclude=own)
        chosen = [path for scan in after.scans for path in scan.paths] if rules else []
        return [discover(original, accept_denoised=True, exclude=[*own, *chosen]), after]

    def _sides(self) -> list[Record]:
        return [{"input": "original"}, {"input": "denoised"}]

    def _add_cases(self, inventory: Sequence[Contents]) -> None:
        from quietct.job.matching import Originals

        (before, after), (original_side, denoised_side) = inventory, self._sides()
        originals, claimed = Originals(before.scans), set()
        for partner in after.scans:
            facts, original = partner.describe(), originals.of(partner)
            if original is None:
                reason = "no original series lies at the positions of this denoised one"
                self._leave_out(facts | denoised_side, "failed", reason, partner.paths, after.root)
                continue
            claimed.add(id(original))
            self._add_case(
                original,
                before.root,
                partner,
                denoiser=self._denoiser or facts["denoiser"] or "unnamed denoiser",
                denoised_series_uid=facts.get("source_series_uid"),
                denoised_files=self._names(partner.paths, after.root),
            )
        for scan in before.scans:
            if id(scan) not in claimed:
                reason = "no denoised series was made from this original"
                self._leave_out(scan.describe() | original_side, "skipped", reason, scan.paths, before.root)


class SimulationJob(Job):
    """Writes each series as if it had been scanned at a share of its dose."""

    _KIND = stages.SIMULATED

    def __init__(
        self,
        source: Path,
        output: Path,
        dose: float,
        seed: int = 0,
        settings: Settings | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        super().__init__(source, output, settings, watcher)
        self._process = stages.simulate(dose, seed)

    def _write_report(self, result: Record) -> Path:
        return self._output.path / RESULT
