"""What a wheel has lost since an earlier release, as far as the two archives show."""
