"""The layer check, on small trees."""

import pytest

from scripts.check_layers import faults


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("pdata/batch.c", "base/str.h", True),
        ("base/str.c", "pdata/batch.h", False),
        ("arrow/array.c", "net/tcp.h", False),
        ("nodes/exporters/file.c", "nodes/common/tls.h", True),
        ("nodes/exporters/file.c", "nodes/exporters/file.h", True),
        ("nodes/exporters/otap/stream.c", "nodes/exporters/otap/exporter.h", True),
        ("cli/buffer.c", "nodes/exporters/file.h", True),
        ("nodes/registry.c", "nodes/exporters/file.h", True),
        ("nodes/exporters/file.c", "nodes/exporters/console.h", False),
        ("nodes/exporters/otap/stream.c", "nodes/receivers/otap/receiver.h", False),
        ("nodes/common/tls.c", "nodes/exporters/file.h", False),
        ("admin/page.c", "nodes/exporters/file.h", False),
        ("stray/file.c", "base/str.h", False),
    ],
)
def test_an_include_is_judged_by_its_direction(tmp_path, source, header, allowed):
    for name, text in {source: f'#include "{header}"\n', header: ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (list(faults(tmp_path)) == []) == allowed
