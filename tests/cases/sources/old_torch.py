"""On a machine with a GPU and PyTorch: cushim run --adapt -- python old_torch.py."""

from pathlib import Path

import torch
from torch.testing import assert_close
from torch.utils.cpp_extension import load

old = load("old_torch", [str(Path(__file__).with_suffix(".cu"))])
for kind in (torch.float, torch.double):
    values = torch.rand(1000, dtype=kind, device="cuda")
    assert_close(old.doubled(values), 2 * values)
    for device in ("cpu", "cuda"):
        shapes = ((5, 7), (3, 7), (5, 3), (7,), (5,))
        a, b, c, x, y = (torch.rand(shape, dtype=kind, device=device) for shape in shapes)
        wanted = 2 * a @ b.T + 3 * c, 2 * a @ x + 3 * y
        old.products(a, b, c, x, y)
        assert_close((c, y), wanted)
    a, b, c = torch.rand(3, 6, 4, 4, dtype=kind, device="cuda")
    addresses = (
        torch.tensor([matrix.data_ptr() for matrix in batch]).cuda() for batch in (a, b, c)
    )
    old.batched(*addresses, 4, kind == torch.float)
    assert_close(c, a @ b)
for wrong, message in ((torch.ones(1), "not on the GPU"), (torch.ones(0).cuda(), "0 items")):
    try:
        old.doubled(wrong)
    except RuntimeError as error:
        assert message in str(error)
    else:
        raise AssertionError(message)
print("ok")
