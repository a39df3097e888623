"""Takes a series through one stage: denoising, the audit or writing."""

from collections.abc import Callable

from holoscan.core import ExecutionContext, Fragment, InputContext, Operator, OperatorSpec, OutputContext

from quietct.pipeline import Case


class StageOperator(Operator):
    """Takes a `case`, and passes it on unless this is the last stage."""

    def __init__(self, fragment: Fragment, stage: Callable[[Case], Case], name: str, last: bool = False) -> None:
        self.stage, self.last = stage, last
        super().__init__(fragment, name=name)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("case")
        if not self.last:
            spec.output("case")

    def compute(self, op_input: InputContext, op_output: OutputContext, context: ExecutionContext) -> None:
        case = self.stage(op_input.receive("case"))
        if not self.last:
            op_output.emit(case, "case")
