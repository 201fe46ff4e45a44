import json

from gpuselect import save
from gpuselect.saving.archive import FORMAT
from tests.saved import FOLDER, answers_of, fit_models

folder = FOLDER / f"format{FORMAT}"
folder.mkdir(exist_ok=True)
for name, model in fit_models().items():
    save(model, folder / f"{name}.model")
    (folder / f"{name}.json").write_text(json.dumps(answers_of(model)) + "\n")
