"""What a command line says: option tables, response files and the parsed command."""
