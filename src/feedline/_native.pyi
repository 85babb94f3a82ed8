# Records

# Layouts

# Statistics

# Features
