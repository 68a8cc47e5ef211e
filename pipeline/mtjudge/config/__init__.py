"""The sweep file, checked, as frozen definitions."""
