"""The torch side of ringwatch: arrays in, arrays out."""
