"""From risky transactions or accounts to rings: cases that an analyst can take as one."""
