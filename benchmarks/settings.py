"""Firth's command-line options for each training job, matching the peers' settings."""

WORD2VEC = "--window 5 --epochs 5 --decay 0 --vectors input --no-centre"
PLAIN = f"{WORD2VEC} --sample 1e-3 --lr 0.025"
NEGATIVES = "--negative 5 --ns-exponent 0.75"
SETTINGS = {
    "sgns": f"{PLAIN} {NEGATIVES}",
    "cbow": f"--algo cbow {PLAIN} {NEGATIVES}",
    "hs": f"--loss hs {PLAIN}",
    "subwords": f"--algo fasttext {WORD2VEC} {NEGATIVES} --sample 1e-4 --lr 0.05 --min-n 3 --max-n 6",
    "glove": "--algo glove --window 10 --x-max 10 --lr 0.05 --epochs 15 --sample 0 --no-centre",
}
