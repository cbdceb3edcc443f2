"""Give XGBoost the tracker's address, which it reads from no variable."""


def install() -> None:
    pass
