"""Which config files count, and how far."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.files import is_trusted, read_start, short_hash, write_whole
from cushim.base.folders import make_own_folder, own_folder
from cushim.machine.installed import site_folder
from cushim.settings.values import InvalidSetting

PROJECT_FILE = "cushim.toml"
MAX_BYTES = 1 << 20
# The folders whose cushim.toml a `cushim run` obeys. The build is their code anyway.
OBEYED = "CUSHIM_OBEYED"
# The file of the project that is being built, for calls that are made outside its folder.
OF_THE_RUN = "CUSHIM_PROJECT_FILE"


def site_files(ctx: Context) -> list[str]:
    return [f"{site_folder(ctx)}/{name}" for name in ("config.toml", "site.toml")]


def user_file(ctx: Context) -> str:
    return f"{own_folder(ctx, 'config')}/config.toml"


def project_files(ctx: Context, folder: str) -> list[str]:
    """Those that may be the project's, the nearest first."""
    if named := ctx.get("CUSHIM_CONFIG"):
        if not os.path.isfile(named) and named != os.devnull:
            raise InvalidSetting(f"CUSHIM_CONFIG names {named}, which is not a file")
        return [os.path.abspath(named)]
    folders = dict.fromkeys([*with_parents(folder), *with_parents(ctx.cwd)])
    paths = [*(os.path.join(parent, PROJECT_FILE) for parent in folders), ctx.get(OF_THE_RUN)]
    return list(filter(os.path.isfile, paths))


def with_parents(folder: str) -> list[str]:
    folders = [folder]
    while folders[-1] != "/":
        folders.append(os.path.dirname(folders[-1]))
    return folders


def is_safe_to_read(ctx: Context, path: str) -> bool:
    """A config can name programs to run, and anyone may have put one in /tmp."""
    status = os.stat(path)
    if ctx.get("CUSHIM_SITE") and path.startswith(f"{site_folder(ctx)}/"):
        return not status.st_mode & 0o002  # The user has named that folder, whoever keeps it.
    is_ours = is_trusted(status) and os.lstat(path).st_uid in (0, os.geteuid())
    # Inside a user namespace, root's files show under another number.
    return is_ours or (path.startswith("/etc/") and status.st_uid == os.stat("/").st_uid != 0)


def is_obeyed(ctx: Context, path: str, text: str) -> bool:
    """May this project's file name its own programs, and set variables?"""
    folders = tuple(f"{folder.rstrip('/')}/" for folder in ctx.folders_in(OBEYED))
    if ctx.get("CUSHIM_CONFIG") or path.startswith(folders) or path == ctx.get(OF_THE_RUN):
        return True
    return read_start(_trust_record(ctx, path), 2 * MAX_BYTES) == f"{path}\n{text}"


def trust(ctx: Context, path: str) -> None:
    """As it is now. Any change to the file takes the trust back."""
    make_own_folder(ctx, "state", "trusted")
    write_whole(_trust_record(ctx, path), os.fsencode(f"{path}\n{read_config(path)}"), 0o600)


def _trust_record(ctx: Context, path: str) -> str:
    return f"{own_folder(ctx, 'state')}/trusted/{short_hash(path)}"


def read_config(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InvalidSetting(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a config")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidSetting(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InvalidSetting(f"{path} is not UTF-8 text: save it as UTF-8") from error
