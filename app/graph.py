"""The job as a MONAI Deploy graph: loader -> selector -> denoise -> audit -> writer."""

from itertools import pairwise

from holoscan.core import Application

from quietct.operators.job.loader import LoaderOperator
from quietct.operators.job.selector import SelectorOperator
from quietct.operators.job.stage import StageOperator
from quietct.pipeline import Job


class QuietCTApp(Application):
    def __init__(self, job: Job) -> None:
        self.job = job
        # Left to itself, Holoscan would parse the process's arguments.
        super().__init__(["quietct"])

    def compose(self) -> None:
        loader = LoaderOperator(self, self.job, "loader")
        selector = SelectorOperator(self, self.job, "selector")
        denoise = StageOperator(self, self.job.denoise, "denoise")
        audit = StageOperator(self, self.job.audit, "audit")
        writer = StageOperator(self, self.job.write, "writer", last=True)
        for source, target in pairwise((loader, selector, denoise, audit, writer)):
            self.add_flow(source, target)
