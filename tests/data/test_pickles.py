import collections
import datetime
import os
import pickle

import numpy as np
import pytest

from erc_jax.data.pickles import read_pickle

ARRAYS = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    np.arange(3, dtype=">i4"),
    np.array(["M", "F"]),
    np.array([True, False]),
    np.zeros((0, 2)),
]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_and_plain_containers(write, protocol):
    plain = [{"a": (1, 2.5, None)}, {3}, frozenset("x"), collections.OrderedDict(k=b"\xe9"), b""]
    scalars = [np.float32(0.5), np.int64(3), np.str_("é"), np.str_("")]
    arrays, *rest = read_pickle(write("a.pkl", pickle.dumps((ARRAYS, plain, scalars), protocol)))
    assert rest == [plain, [0.5, 3, "é", ""]]
    for found, expected in zip(arrays, ARRAYS, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_python_2_holds_an_arrays_bytes_in_a_string(write):
    content = (
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x02\x85cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89U\x08" + np.array([1, -2], "<f4").tobytes() + b"tb."
    )
    assert read_pickle(write("a.pkl", content)).tolist() == [1, -2]


def test_a_function_is_named_and_not_called(write, tmp_path, refusal):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = write("a.pkl", pickle.dumps([MakesAFolder()]))
    assert refusal(read_pickle, path).startswith(f"{path}: the pickle names 'posix.mkdir'")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(datetime.date(2020, 1, 1)), "names 'datetime.date'"),
        (pickle.dumps(np.array([1, "a"], dtype=object)), "an array of type 'O"),
        (pickle.dumps(np.zeros(1, dtype=[("x", "f4")])), "an array of type 'V4'"),
        (pickle.dumps(ARRAYS)[:-20], "not a whole pickle"),
        (b"<html>Not found</html>", "not a whole pickle"),
        (b"", "not a whole pickle"),
    ],
    ids=["class", "objects", "records", "cut short", "web page", "empty"],
)
def test_anything_else_is_refused(write, refusal, content, cause):
    assert cause in refusal(read_pickle, write("a.pkl", content))
