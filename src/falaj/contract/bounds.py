"""The files and addresses that a step may reach."""

import glob
import os
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from falaj.contract.errors import PermanentError

_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
_NOT_PUBLIC = (
    ip_network("168.63.129.16/32"),  # Azure's virtual address for its own services.
    ip_network("192.0.0.0/24"),
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address.
)


class OutOfBoundsError(PermanentError):
    """An untrusted pipeline asked for something that is not its own."""


class Bounds(Struct, frozen=True):
    """Steps open paths and make requests through this, whoever wrote the document."""

    folder: Path
    """What relative paths start from."""
    is_confined: bool = False
    """Paths stay inside the folder, and requests go to public addresses."""
    granted: tuple[str, ...] = ()
    """URLs that an admin wrote. Their origins may be private."""

    def granting(self, *urls: str) -> Self:
        """For addresses among a connection's fields, never for one from a step's settings."""
        return replace(self, granted=(*self.granted, *urls))

    @property
    def where_paths_start(self) -> str:
        """For a message about a path that leads to nothing."""
        if self.is_confined:
            return "A relative path starts at the workspace's folder. Data files are not sent."
        return "A relative path starts at the document."

    def path(self, written: str | os.PathLike[str]) -> Path:
        """Where a path from a document leads."""
        if not self.is_confined:
            return self.folder / os.path.expanduser(written)
        if "\0" in os.fspath(written) or os.fspath(written).startswith("~/"):
            raise _outside(written)
        path = Path(os.path.realpath(self.folder / written))
        if not path.is_relative_to(os.path.realpath(self.folder)):
            raise _outside(written)
        return path

    def matches(self, pattern: str) -> list[tuple[str, Path]]:
        """The files that a glob matches, in order of name, each with where it leads."""
        if not self.is_confined:
            pattern = os.path.expanduser(pattern)
        elif ".." in Path(pattern).parts:
            raise _outside(pattern)
        elif Path(pattern).parts.count("**") > 2:
            raise OutOfBoundsError(f"The glob {pattern!r} has more than two '**'. Simplify it.")
        else:
            self.path(pattern)
        names = sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))
        try:
            found = [(n, self.path(n) if self.is_confined else self.folder / n) for n in names]
        except OutOfBoundsError:  # The name of what lies outside is not told either.
            raise _outside(pattern) from None
        return [(name, path) for name, path in found if path.is_file()]


def _outside(written: str | os.PathLike[str]) -> OutOfBoundsError:
    return OutOfBoundsError(
        f"{os.fspath(written)!r} leads outside the workspace's folder, which a pipeline on a "
        "server cannot leave. Use a path down from that folder."
    )


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet, rather than loopback, private or link-local."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and (ip.ipv4_mapped or ip in _NAT64):
        ip = IPv4Address(ip.packed[-4:])
    is_unicast = ip in _IPV6_UNICAST if ip.version == 6 else not ip.is_multicast
    return is_unicast and ip.is_global and not any(ip in network for network in _NOT_PUBLIC)
