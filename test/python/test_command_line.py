"""python -m braze. Only the demo gets a process of its own, since importing PyTorch is slow."""

import pytest
import torch

from braze.__main__ import main
from checks import ROOT, run_python


def test_demo_fills_the_cache_and_a_second_process_compiles_nothing(tmp_path):
    cache = {"BRAZE_CACHE_DIR": str(tmp_path)}
    output = run_python("-m", "braze", "demo", **cache).stdout
    assert "__global__" in output and "agrees with eager" in output

    source = (
        "import braze; from braze.__main__ import main\n"
        "main(['demo']); print('compiles:', braze.stats()['compiles'])\n"
        "main(['cache']); main(['cache', '--clear'])"
    )
    compiles, full, cleared = run_python("-c", source, **cache).stdout.splitlines()[-3:]
    assert compiles == "compiles: 0"
    assert ": 0 entries" not in full and cleared.startswith(f"{tmp_path}: 0 entries")


def test_info(capsys):
    main(["info"])
    output = capsys.readouterr().out
    assert torch.__version__ in output and "NVRTC" in output


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe not a replay"])
def test_replay_refuses_a_bad_file(content, tmp_path):
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    with pytest.raises(SystemExit, match=r"^braze: \S"):
        main(["replay", str(tmp_path / "bad")])


@pytest.mark.parametrize(
    "path", sorted((ROOT / "test/released").glob("*/*.replay")), ids=lambda path: path.stem
)
def test_replay_opens_what_released_versions_wrote(path, capsys, tmp_path):
    main(["replay", str(path)])
    assert "agreed with the plain form" in capsys.readouterr().out
    (tmp_path / "cut").write_text(path.read_text().split("output")[0])
    with pytest.raises(SystemExit, match="cut short"):
        main(["replay", str(tmp_path / "cut")])
