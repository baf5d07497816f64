from wavenet.system.files import dated_folder


def test_dated_folders_are_never_shared_and_stay_only_if_used(tmp_path):
    with dated_folder(tmp_path / "a" / "b", ""):
        pass
    assert not (tmp_path / "a").exists()
    with dated_folder(tmp_path, "") as first, dated_folder(tmp_path, "") as second:
        (second / "file").touch()
    assert first != second and list(tmp_path.iterdir()) == [second]
