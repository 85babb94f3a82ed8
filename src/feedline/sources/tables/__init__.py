"""Delta, Iceberg and Lance tables. Their own libraries say which rows a version has."""
