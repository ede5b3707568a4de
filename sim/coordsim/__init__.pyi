from .auditing.audit import Audit as Audit
from .auditing.audit import Finding as Finding
from .auditing.audit import audit as audit
from .auditing.writer import ReceiptWriter as ReceiptWriter
from .auditing.writer import Refused as Refused
from .errors import InputError as InputError
from .services.receipts.ledger import Ledger as Ledger
from .services.receipts.records import Receipt as Receipt
