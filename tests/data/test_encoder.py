import numpy as np
import onnx
import pytest

from newsloop.data import encoder
from newsloop.data.schema import Tables
from newsloop.errors import NewsloopError

tokenizers = pytest.importorskip("tokenizers", reason="the text extra is not installed")
LOG = "ts,item\n1711375500,a\n"


@pytest.fixture
def model(tmp_path):
    """A folder with an encoder whose token vectors are: east (3, 0), north (0, 4), else 0."""
    graph = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 17]>
        lookup (int64[N, T] input_ids) => (float[N, T, 2] states)
        <float[3, 2] table = {0, 0, 3, 0, 0, 4}> { states = Gather(table, input_ids) }"""
    )
    folder = tmp_path / "model"
    folder.mkdir()
    onnx.save(graph, folder / "model.onnx")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "east": 1, "north": 2}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.save(str(folder / "tokenizer.json"))
    return str(folder)


def test_a_title_is_the_unit_mean_of_its_tokens(model):
    vectors = encoder.load_encoder(model)(["east north", "north", "", "unknown"])
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [0, 1], [0, 0], [0, 0]], rtol=1e-6)


def test_a_model_may_ask_for_its_first_token(model, write):
    write("model/1_Pooling/config.json", '{"pooling_mode_cls_token": true}')
    assert encoder.load_encoder(model)(["east north"]).tolist() == [[1, 0]]


def test_the_pipeline_fills_missing_embeddings_once(model, write, load, monkeypatch):
    items = write("cms.csv", "id,title,embedding\na,east,\nb,east,5 5\nc,,\n")
    for _ in range(2):
        _, workspace = load(
            write("log.csv", LOG), items=items, sections={"text": {"encoder": model}}
        )
        assert Tables.of(workspace).items["embedding"].to_list() == [
            [1, 0],
            [5, 5],
            None,
        ]
        monkeypatch.setattr(encoder, "load_encoder", None)


def test_given_embeddings_of_another_length_are_explained(model, write, load):
    items = write("cms.csv", "id,title,embedding\na,east,\nb,east,1 2 3\n")
    with pytest.raises(NewsloopError, match=r"3 numbers and text\.encoder gives 2"):
        load(write("log.csv", LOG), items=items, sections={"text": {"encoder": model}})


def test_a_folder_without_a_model_is_explained(tmp_path):
    with pytest.raises(NewsloopError, match=r"needs tokenizer\.json"):
        encoder.load_encoder(str(tmp_path))


def test_a_model_from_the_hub_puts_like_titles_together():
    try:
        encode = encoder.load_encoder("Xenova/all-MiniLM-L6-v2")
    except NewsloopError as error:
        if "did not supply it" not in str(error):
            raise
        pytest.skip("Xenova/all-MiniLM-L6-v2 cannot be had from the model hub")
    match, goal, rates = encode(
        [
            "United win the cup final",
            "Late goal decides football match",
            "Bank raises interest rates",
        ]
    )
    assert match @ goal > match @ rates + 0.2
    np.testing.assert_allclose(encode(["Bank raises interest rates"])[0], rates, atol=1e-5)
