"""Reading what a provider says of a person. Providers differ, and docs/reference/access.md lists how."""

from dataclasses import dataclass
from typing import Any

from app.access.accounts.users import normal_email

GOOGLE_ISSUER = "https://accounts.google.com"
_GMAIL = ("gmail.com", "googlemail.com")


@dataclass(frozen=True)
class Claims:
    sent: dict[str, Any]

    @property
    def verified_email(self) -> str:
        """Return the address if the provider vouches that it is this person's today, and otherwise an empty text."""
        email = self.sent.get("email")
        # Entra has no email_verified. Its xms_edov says that the owner of the address's domain was verified.
        verified = self.sent.get("email_verified", self.sent.get("xms_edov")) in (True, "true", "1")
        if not isinstance(email, str) or not verified:
            return ""
        email = normal_email(email)
        # Anyone who once had a company's address can keep a personal Google account under it.
        personal = (
            self.sent["iss"] == GOOGLE_ISSUER and not self.sent.get("hd") and email.rpartition("@")[2] not in _GMAIL
        )
        return "" if personal else email

    @property
    def verified_domain(self) -> str:
        """Return the domain that the person belongs to. Google names a Workspace's in `hd`."""
        if self.verified_email and self.sent["iss"] == GOOGLE_ISSUER and self.sent.get("hd"):
            return str(self.sent["hd"]).lower()
        return self.verified_email.rpartition("@")[2]

    def values(self, name: str) -> set[str] | None:
        """List a claim's values, or give None if it was not sent.

        A claim may have dots in its name, or be a path such as realm_access.roles.
        """
        found: Any = self.sent
        for step in [name] if name in self.sent else name.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        if found is None:
            return None
        return {value for value in (found if isinstance(found, list) else [found]) if isinstance(value, str)}

    def why_absent(self, name: str) -> str:
        """Say that a claim was not sent. Entra sends a pointer in place of more than 200 groups."""
        if name in (self.sent.get("_claim_names") or ()) or (name == "groups" and self.sent.get("hasgroups")):
            return f"You are in too many groups for the provider to send its “{name}” claim."
        return f"The provider sent no “{name}” claim."
