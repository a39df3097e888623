"""Offline pages: the helpers that all of them share, and the report of a job."""

from quietct.report.job import write_report
from quietct.report.series import write_series_page

__all__ = ["write_report", "write_series_page"]
