"""The searches behind the compression methods: arrays in, arrays out."""
