"""doc2vec inference in a process that has not loaded the trainer."""

import subprocess
import sys

from tests.support.helpers import make_topic_text
from tests.support.text_models import train_on_text


def test_subprocess_infers_same_vector_without_trainer(tmp_path):
    *documents, text = make_topic_text(100).splitlines()
    model = train_on_text(tmp_path, "\n".join(documents), algo="doc2vec", mode="dm", sample=0)
    code = (
        "import firth, sys; print(firth.open('m', sys.argv[1]).text_vector(sys.argv[2]).vector, "
        "{'torch', 'numba', 'firth_trainer'} & sys.modules.keys())"
    )
    output = subprocess.check_output([sys.executable, "-c", code, model.version.store_root, text], text=True)
    assert output == f"{model.text_vector(text).vector} set()\n"
