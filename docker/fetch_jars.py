"""Put the jars of GraphFrames and S3 in the image's Ivy cache, so that no container has to fetch them."""

from pyspark.sql import SparkSession

from ringwatch_jobs.components import load_graphframes
from ringwatch_jobs.spark_conf import HADOOP_AWS, LOOPBACK

builder = SparkSession.builder.master("local").config(map=LOOPBACK | {"spark.jars.packages": HADOOP_AWS})
load_graphframes(builder.getOrCreate())
