"""Drop-in compiler wrappers that repair CUDA builds and log every change."""

TYPE_CHECKING = False  # Every shim imports this file, so it loads nothing.
if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike

    from cushim.environment.activation import Activation

__version__ = "0.4.0"


def activate(
    arch: "str | float | Iterable[str] | None" = None,
    cuda_path: "str | PathLike[str] | None" = None,
    install: bool = False,
) -> "Activation":
    """Do for this process what `cushim run` does for a build, as in a notebook.

    `arch` names the GPUs, such as "sm_90", and `cuda_path` the toolkit. A bad one raises
    `ValueError`. With `install`, a toolkit is downloaded if there is none, and a failure of that
    raises `RuntimeError`. Use the result in a `with`, or call `deactivate()`.
    """
    from cushim.environment import activation

    if install:
        from cushim.run.fix.provide import for_this_process

        for_this_process(activation.plan_for(arch, cuda_path))
    return activation.activate(arch, cuda_path)


def deactivate() -> None:
    """Take back what `activate` did."""
    from cushim.environment import activation

    activation.deactivate()
