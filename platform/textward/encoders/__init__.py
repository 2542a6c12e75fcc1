"""Robust encodings, which map the many members of a text's space to one or a few texts.

The idea of an encoder with few outputs is from RobEn (Jones, Jia, Raghunathan and Liang 2020).
"""
