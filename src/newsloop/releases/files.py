"""The names of a release's files."""

VOCABULARY = "vocabulary.json"
READER_TOWER = "reader_tower.onnx"
ARTICLE_TOWER = "article_tower.onnx"
QUANTILES = "quantiles.json"
RANKER = "ranker.onnx"
RECIPE = "recipe.json"
MODEL_FILES = (VOCABULARY, READER_TOWER, ARTICLE_TOWER, QUANTILES, RANKER, RECIPE)
MANIFEST = "manifest.json"
