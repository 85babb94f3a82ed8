

# Records

# Layouts

# Statistics

# Features
