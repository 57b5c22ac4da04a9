"""`kind: python`: what stands in a spec for the table or the simulator that a program gave with it."""

from tabplan_spec.core.progress import Progress
from tabplan_spec.mdp.base import Mdp, SpecMdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.spec import Spec, mdps


class FromPython(SpecMdp[mdps.PythonMdp]):
    may_be_slow = expects_unreachable_states = True

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        super().__init__(spec, seed)
        if spec.files.given_mdp is None or self.written.model_fields_set != {"kind"}:
            message = "this MDP was made in Python, so a spec can neither hold nor change it"
            raise self.place.error("needs-python", message, "run it from Python, with `tp.run(spec, mdp=mdp)`")
        self._given: Mdp = spec.files.given_mdp
        self.simulator = self._given.simulator

    def make_table(self, progress: Progress | None) -> Table:
        return self._given.build(progress)

    @property
    def can_list(self) -> bool:
        return self._given.can_list

    @property
    def costs(self) -> bool:
        return self._given.costs

    @property
    def discount(self) -> float:
        return self._given.discount

    @property
    def horizon(self) -> int | None:
        return self._given.horizon
