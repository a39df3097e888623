"""Finds the series in the job's input."""

from holoscan.conditions import CountCondition
from holoscan.core import ExecutionContext, Fragment, InputContext, Operator, OperatorSpec, OutputContext

from quietct.pipeline import Job


class LoaderOperator(Operator):
    """Emits one `inventory`: headers only, with every file accounted for."""

    def __init__(self, fragment: Fragment, job: Job, name: str) -> None:
        self.job = job
        super().__init__(fragment, CountCondition(fragment, 1), name=name)

    def setup(self, spec: OperatorSpec) -> None:
        spec.output("inventory")

    def compute(self, op_input: InputContext, op_output: OutputContext, context: ExecutionContext) -> None:
        op_output.emit(self.job.load(), "inventory")
