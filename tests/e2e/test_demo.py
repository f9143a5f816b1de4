"""`make demo` tells the truth."""

from harness import tools


def test_the_demo_shows_a_nack_and_then_delivers_what_it_acks(lab):
    ports = {f"{name}_PORT": str(lab.port()) for name in ("ROUTER", "ERRORS", "ARCHIVE")}
    demo = lab.spawn(tools.ROOT / "examples/demo/run", env=ports | {"WEIR": str(lab.binary)})
    assert demo.wait() == 0, demo.stdout.read_text()
    assert "0 acked, 1 nacked" in demo.stdout.read_text()
    assert "20000 of them were delivered" in demo.stdout.read_text()
