"""Decision trees and random forests, on one histogram engine."""
