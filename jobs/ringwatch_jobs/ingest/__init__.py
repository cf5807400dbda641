"""From the user's Parquet files to one table of transactions with label events."""
