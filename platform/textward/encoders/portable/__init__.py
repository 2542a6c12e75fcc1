"""The code that encodes a text. It needs only the standard library, and ships as encoder.py."""
