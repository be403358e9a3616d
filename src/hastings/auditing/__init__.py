"""Tests a move from nothing but the target and the move itself: is it biased, and can it converge?"""

from hastings.auditing.explicit import audit
from hastings.auditing.report import AuditError, Check, Finding, Report

__all__ = ["AuditError", "Check", "Finding", "Report", "audit"]
