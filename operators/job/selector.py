"""Chooses the series to work on."""

from collections import deque

from holoscan.conditions import BooleanCondition
from holoscan.core import ConditionType, ExecutionContext, Fragment, InputContext, Operator, OperatorSpec, OutputContext

from quietct.pipeline import Case, Job


class SelectorOperator(Operator):
    """Takes an `inventory`, and emits one `case` each time the graph has room, so that memory stays flat."""

    def __init__(self, fragment: Fragment, job: Job, name: str) -> None:
        self.job = job
        self._waiting: deque[Case] | None = None
        self._has_more = BooleanCondition(fragment, name=f"{name}_has_more")
        super().__init__(fragment, self._has_more, name=name)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("inventory").condition(ConditionType.NONE)
        spec.output("case")

    def compute(self, op_input: InputContext, op_output: OutputContext, context: ExecutionContext) -> None:
        if (inventory := op_input.receive("inventory")) is not None:
            self._waiting = deque(self.job.select(inventory))
        if self._waiting:
            op_output.emit(self._waiting.popleft(), "case")
        elif self._waiting is not None:
            self._has_more.disable_tick()
