"""The works that a methods paragraph cites."""

import re

REFERENCES = {
    "Benjamini": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. J R Stat Soc B 57, 289-300.",
    "Cand\u00e8s": "Cand\u00e8s E, Fan Y, Janson L, Lv J (2018). Panning for gold: 'model-X' "
    "knockoffs for high dimensional controlled variable selection. J R Stat Soc B 80, 551-577.",
    "Gyawali": "Gyawali PK, Liu X, Zou J, He Z (2022). Ensembling improves stability and power of "
    "feature selection for deep learning models. Proc Mach Learn Res 200.",
    "Holm": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scand J Stat "
    "6, 65-70.",
    "Ren": "Ren Z, Barber RF (2024). Derandomised knockoffs: leveraging e-values for false "
    "discovery rate control. J R Stat Soc B 86, 122-154.",
    "Spector": "Spector A, Janson L (2025). Controlled discovery and localization of signals via "
    "Bayesian linear programming. J Am Stat Assoc; arXiv:2203.17208.",
    "Weinstein": "Weinstein A, Fithian W, Benjamini Y (2013). Selection adjusted confidence "
    "intervals with more power to determine the sign. J Am Stat Assoc 108, 165-176.",
}


def cited(text: str) -> list[str]:
    authors = re.findall(r"(\w+)(?: et al\.| and \w+)?,? \(?(?:19|20)\d\d\)", text)
    return [work for author, work in REFERENCES.items() if author in authors]
