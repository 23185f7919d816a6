import pytest

from bayesppl.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        try:
            code = main(list(words))
        except SystemExit as exit:
            code = exit.code
        out, run.err = capsys.readouterr()
        assert code == status, run.err
        return out

    return run
