"""The Spark side of ringwatch: frames in, frames out."""
