"""Finds the packages. pyproject.toml cannot, because `conf/` lies beside `rbqe/` and is installed inside it."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["rbqe", "rbqe.*"]), "rbqe.conf"])
