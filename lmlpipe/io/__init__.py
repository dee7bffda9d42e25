"""Users' sheets and lists in; tables and JSON out."""
