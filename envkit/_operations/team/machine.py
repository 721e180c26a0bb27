"""Which of a lock's machines this clone installs."""

from envkit._base.errors import EnvkitError, UsageError
from envkit._install.project_clone import Local
from envkit._operations.team.files import TeamProject
from envkit._operations.team.locking import Invocation
from envkit._plan.machines import best_machine


def chosen_machine(team: TeamProject, call: Invocation) -> Local:
    """Choose the lock's machine: the one that is named, or else the best that this one can run."""
    machines, here, local = team.locked_machines, call.target.machine, team.state.local
    if call.machine is not None:
        if call.machine not in machines:
            raise UsageError(
                f"The project has no machine named {call.machine!r}.",
                f"It has {', '.join(machines)}.",
            )
        return Local(machine=call.machine, is_named=True)
    old = machines.get(local.machine or "")
    # A login node has none of the GPUs for which its environment was built.
    is_login_node = old and old.entry.gpu and not here.gpus and team.state.has_environment
    if old and old.entry.platform == here.platform and (local.is_named or is_login_node):
        return Local(machine=local.machine, is_named=local.is_named)
    entry, name = call.entry(), best_machine(machines, here, call.glibc)
    free = entry.usual_name if entry.usual_name not in machines else f"{entry.usual_name}-2"
    adding = f"envkit lock --add-machine {free}"
    if name is None:
        listed = "".join(f"\n  {name}: {locked.entry}" for name, locked in machines.items())
        raise EnvkitError(
            f"The lock has no machine that suits this one ({entry}). It has:{listed}",
            f"To add this one: {adding}\n"
            "To install another's packages, as on a login node: envkit sync --machine NAME",
            "gpu-unsupported" if here.gpus else "package-unavailable",
        )
    warning = None
    if here.gpus and not machines[name].entry.gpu and machines[name].recipe:
        warning = (
            f"The lock has nothing for this GPU ({here}), so the project runs on the CPU. "
            f"To add it: {adding}"
        )
    return Local(machine=name, warning=warning)
