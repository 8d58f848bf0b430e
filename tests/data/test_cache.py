from erc_jax.data.cache import cache_dir


def test_the_variable_names_the_folder_which_is_made_absolute_but_not_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ERC_JAX_CACHE", "kept")
    assert cache_dir() == tmp_path.resolve() / "kept"
    assert not cache_dir().exists()


def test_an_empty_variable_means_the_users_cache(monkeypatch):
    monkeypatch.setenv("ERC_JAX_CACHE", "")
    assert cache_dir().name == "erc_jax"
