"""These are the numbers in the paper's text (ACS Nano, doi 10.1021/acsnano.6c04315).

None marks a number that the paper does not give.
"""

from typing import Any, NamedTuple


class Comparison(NamedTuple):
    model: dict[str, Any]  # how it differs from the published model
    ras: float | None = None  # on the validation set
    pcc: float | None = None


REFERENCE, ANN = "published settings", "ANN"
COMPARISONS = {
    "no autoencoder": Comparison({"autoencoder": "none"}, 0.934),
    REFERENCE: Comparison({}, 0.968, 0.998),
    "dense autoencoder": Comparison({"autoencoder": "dense"}, 0.957),
    "latent 256": Comparison({"latent": 256}, 0.960),
    "latent 128": Comparison({"latent": 128}, 0.940),
    "latent 64": Comparison({"latent": 64}, 0.810),
    "Transformer": Comparison({"core": "transformer"}),
    "LSTM": Comparison({"core": "lstm"}),
    "decoder only": Comparison({"decoder_only": True}, 0.820, 0.935),
    "7 layers": Comparison({"layers": 7}),
    "3 layers": Comparison({"layers": 3}),
    "dropout 0": Comparison({"dropout": 0.0}, 0.958),
    "dropout 0.2": Comparison({"dropout": 0.2}),
    ANN: Comparison({"core": "ann", "autoencoder": "none"}, 0.814),  # on the test set
}

SET_RAS, PCC = {"train": 0.976, "validation": 0.968, "test": 0.968}, 0.998
STACK_RAS = {"single layer": 0.964, "multiple layers": 0.967, "DBR": 0.975}
IMPERFECT_RAS = {"test": 0.968, "roughness": 0.966, "defect layer": 0.967, "no gain error": None}
RECONSTRUCTION = 0.999  # both RAS and PCC
RAS_BY_STATE = {4: 0.957, 6: 0.92}
SKIP_RAS = {  # of n and of k, in the fourth state
    "test": (0.981, 0.957),
    "skipping 1 and 3": (0.983, 0.960),
    "skipping 1 and 2": (0.978, 0.950),
    "skipping 1 to 3": (0.964, 0.919),
}
SAMPLE_RAS, SAMPLE_PCC = (0.976, 0.957, 0.945, 0.968, 0.931), (0.998, 0.996, 0.990, 0.996, 0.986)
BOSE_EINSTEIN = {"energy_at_zero": 1.89, "coupling": 0.030, "phonon_kelvin": 250.0}
KRAMERS_KRONIG_PCC = 0.99
MOST_SENSITIVE_NM = 460.0
