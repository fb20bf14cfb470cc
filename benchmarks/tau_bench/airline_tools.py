"""The airline's 14 tools. What they answer, to the letter, is fixed by the published runs."""

import ast
import inspect
import json
import operator
from collections.abc import Callable
from typing import Any

from airline_data import Database, Record, all_flights

BAG_FEE = 50
INSURANCE_FEE = 30
NOW = "2024-05-15T15:00:00"
NEW_RESERVATIONS = ("HATHAT", "HATHAU", "HATHAV")
NEW_CERTIFICATES = ("certificate_3221322", "certificate_3221323", "certificate_3221324")
AIRPORTS = {
    "SFO": "San Francisco", "JFK": "New York", "LAX": "Los Angeles", "ORD": "Chicago",
    "DFW": "Dallas", "DEN": "Denver", "SEA": "Seattle", "ATL": "Atlanta", "MIA": "Miami",
    "BOS": "Boston", "PHX": "Phoenix", "IAH": "Houston", "LAS": "Las Vegas", "MCO": "Orlando",
    "EWR": "Newark", "CLT": "Charlotte", "MSP": "Minneapolis", "DTW": "Detroit",
    "PHL": "Philadelphia", "LGA": "LaGuardia",
}  # fmt: skip

TOOLS: dict[str, Callable[..., Any]] = {}


class Refused(Exception):
    """The airline does not do what was asked. The model is told why."""


def tool(function: Callable[..., Any]) -> Callable[..., Any]:
    TOOLS[function.__name__] = function
    return function


def use(db: Database, name: str, arguments: str) -> str:
    """Runs a tool on arguments in JSON, and gives the text that goes back to the model."""
    try:
        if name not in TOOLS:
            raise Refused(f"there is no tool {name}")
        answer = TOOLS[name](db, **json.loads(arguments))
    except Exception as error:  # the benchmark lets a model go on after any mistake
        return f"Error: {error}"
    return answer if isinstance(answer, str) else json.dumps(answer)


@tool
def get_user_details(db: Database, user_id: str) -> Record:
    """Gives a customer's profile, means of payment and reservations."""
    return _found(db.get("users", user_id), "user")


@tool
def get_reservation_details(db: Database, reservation_id: str) -> Record:
    """Gives one reservation."""
    return _found(db.get("reservations", reservation_id), "reservation")


@tool
def list_all_airports(db: Database) -> dict[str, str]:
    """Gives the city of each airport's code."""
    return AIRPORTS


@tool
def search_direct_flight(db: Database, origin: str, destination: str, date: str) -> list[Record]:
    """Finds the nonstop flights that can be booked on a day."""
    offers = (_offer(flight, date) for flight in _flights_between(origin, destination))
    return [offer for offer in offers if offer]


@tool
def search_onestop_flight(
    db: Database, origin: str, destination: str, date: str
) -> list[list[Record]]:
    """Finds the pairs of flights, with one change of plane, that can be booked on a day."""
    pairs = []
    for first in (flight for flight in all_flights() if flight["origin"] == origin):
        lands = first["scheduled_arrival_time_est"]
        onward_date = f"{date[:-2]}{int(date[-2:]) + 1}" if lands.endswith("+1") else date
        for second in _flights_between(first["destination"], destination):
            out, onward = _offer(first, date), _offer(second, onward_date)
            if out and onward and lands <= second["scheduled_departure_time_est"]:
                # The published runs show the first day's seats and fares, overnight too.
                onward = _route(second) | second["dates"][date]
                pairs.append([out | {"date": date}, onward | {"date": onward_date}])
    return pairs


@tool
def book_reservation(
    db: Database,
    user_id: str,
    origin: str,
    destination: str,
    flight_type: str,
    cabin: str,
    flights: list[Record],
    passengers: list[Record],
    payment_methods: list[Record],
    total_baggages: int,
    nonfree_baggages: int,
    insurance: str,
) -> Record:
    """Books flights. The payments must add up to the fares and the fees."""
    user = get_user_details(db, user_id)
    legs = [_priced(db, leg, cabin, len(passengers)) for leg in flights]
    each = sum(leg["price"] for leg in legs) + INSURANCE_FEE * (insurance == "yes")
    _settle(
        user["payment_methods"],
        payment_methods,
        each * len(passengers) + BAG_FEE * nonfree_baggages,
    )
    free = (code for code in NEW_RESERVATIONS if not db.get("reservations", code))
    code = next(free, NEW_RESERVATIONS[-1])
    db.add("reservations", code, {
        "reservation_id": code, "user_id": user_id, "origin": origin, "destination": destination,
        "flight_type": flight_type, "cabin": cabin, "flights": legs, "passengers": passengers,
        "payment_history": payment_methods, "created_at": NOW, "total_baggages": total_baggages,
        "nonfree_baggages": nonfree_baggages, "insurance": insurance,
    })  # fmt: skip
    user["reservations"].append(code)
    return get_reservation_details(db, code)


@tool
def cancel_reservation(db: Database, reservation_id: str) -> Record:
    """Cancels a reservation, and pays back all that was paid for it."""
    booking = get_reservation_details(db, reservation_id)
    paid = booking["payment_history"]
    paid += [{"payment_id": one["payment_id"], "amount": -one["amount"]} for one in paid]
    booking["status"] = "cancelled"
    return booking


@tool
def update_reservation_flights(
    db: Database, reservation_id: str, cabin: str, flights: list[Record], payment_id: str
) -> Record:
    """Replaces all of a reservation's flights, and charges or refunds the difference."""
    booking = get_reservation_details(db, reservation_id)
    seats, old = len(booking["passengers"]), booking["flights"]
    kept = {(leg["flight_number"], leg["date"]): leg for leg in old if cabin == booking["cabin"]}
    legs = [
        leg | {key: same[key] for key in ("price", "origin", "destination")}
        if (same := kept.get((leg["flight_number"], leg["date"])))
        else _priced(db, leg, cabin, seats)
        for leg in flights
    ]
    more = sum(leg["price"] for leg in legs) - sum(leg["price"] for leg in old)
    _charge(db, booking, payment_id, more * seats)
    booking["flights"] = legs
    return booking


@tool
def update_reservation_baggages(
    db: Database, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
) -> Record:
    """Sets the number of bags, and charges for each further one that is not free."""
    booking = get_reservation_details(db, reservation_id)
    _charge(
        db, booking, payment_id, BAG_FEE * max(nonfree_baggages - booking["nonfree_baggages"], 0)
    )
    booking |= {"total_baggages": total_baggages, "nonfree_baggages": nonfree_baggages}
    return booking


@tool
def update_reservation_passengers(
    db: Database, reservation_id: str, passengers: list[Record]
) -> Record:
    """Replaces the passengers with as many others."""
    booking = get_reservation_details(db, reservation_id)
    if len(booking["passengers"]) != len(passengers):
        raise Refused("number of passengers does not match")
    booking["passengers"] = passengers
    return booking


@tool
def send_certificate(db: Database, user_id: str, amount: float) -> str:
    """Gives a customer a travel certificate."""
    wallet = get_user_details(db, user_id)["payment_methods"]
    name = _found(
        next((name for name in NEW_CERTIFICATES if name not in wallet), None), "certificate"
    )
    wallet[name] = {"source": "certificate", "amount": amount, "id": name}
    return f"Certificate {name} added to user {user_id} with amount {amount}."


@tool
def calculate(db: Database, expression: str) -> str:
    """Works out a sum that has numbers, brackets and + - * /."""
    return str(round(float(_value_of(ast.parse(expression.strip(), mode="eval").body)), 2))


@tool
def think(db: Database, thought: str) -> str:
    """A place to reason. It changes nothing and tells nothing."""
    return ""


@tool
def transfer_to_human_agents(db: Database, summary: str) -> str:
    """Hands the customer over to a person, which ends the conversation."""
    return "Transfer successful"


def _found(value: Any, what: str) -> Any:
    if value is None:
        raise Refused(f"{what} not found")
    return value


def _flights_between(origin: str, destination: str) -> list[Record]:
    return [f for f in all_flights() if (f["origin"], f["destination"]) == (origin, destination)]


def _route(flight: Record) -> Record:
    return {key: value for key, value in flight.items() if key != "dates"}


def _offer(flight: Record, date: str) -> Record | None:
    """Describes a flight on one day, if it can be booked then."""
    day = flight["dates"].get(date, {})
    return _route(flight) | day if day.get("status") == "available" else None


def _priced(db: Database, leg: Record, cabin: str, seats: int) -> Record:
    """Adds its fare and airports to a leg that has room."""
    name, date = f"flight {leg['flight_number']}", leg["date"]
    flight = _found(db.get("flights", leg["flight_number"]), name)
    if not (offer := _offer(flight, date)):
        lack = "available" if date in flight["dates"] else "found"
        raise Refused(f"{name} not {lack} on date {date}")
    if offer["available_seats"][cabin] < seats:
        raise Refused(f"not enough seats on {name}")
    airports = {key: offer[key] for key in ("origin", "destination")}
    return leg | {"price": offer["prices"][cabin]} | airports


def _settle(wallet: dict[str, Record], payments: list[Record], price: float) -> None:
    """Pays for a booking. A certificate is used up, however little of it was needed."""
    for name, amount in ((one["payment_id"], one["amount"]) for one in payments):
        if _found(wallet.get(name), f"payment method {name}").get("amount", amount) < amount:
            raise Refused(f"not enough balance in payment method {name}")
    if (paid := sum(one["amount"] for one in payments)) != price:
        raise Refused(f"payment amount does not add up, total price is {price}, but paid {paid}")
    for one in payments:
        if (means := wallet[one["payment_id"]])["source"] == "certificate":
            del wallet[one["payment_id"]]
        elif means["source"] == "gift_card":
            means["amount"] -= one["amount"]


def _charge(db: Database, booking: Record, payment_id: str, amount: float) -> None:
    """Pays for a change. An amount below zero is a refund."""
    wallet = get_user_details(db, booking["user_id"])["payment_methods"]
    means = _found(wallet.get(payment_id), "payment method")
    if means["source"] == "certificate":
        raise Refused("certificate cannot be used to update reservation")
    if means["source"] == "gift_card":
        if means["amount"] < amount:
            raise Refused("gift card balance is not enough")
        means["amount"] -= amount
    if amount:
        booking["payment_history"].append({"payment_id": payment_id, "amount": amount})


_OPERATIONS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip


def _value_of(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            return _OPERATIONS[type(sign)](_value_of(left), _value_of(right))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATIONS:
            return _OPERATIONS[type(sign)](_value_of(operand))
    raise Refused("invalid characters in expression")


def _object_of(*names: str) -> Record:
    properties = {name: _PARAMETERS.get(name, {"type": "string"}) for name in names}
    return {"type": "object", "properties": properties, "required": list(names)}


_PARAMETERS: dict[str, Record] = {
    "amount": {"type": "number"},
    "total_baggages": {"type": "integer"},
    "nonfree_baggages": {"type": "integer"},
    "cabin": {"enum": ["basic_economy", "economy", "business"]},
    "flight_type": {"enum": ["one_way", "round_trip"]},
    "insurance": {"enum": ["yes", "no"]},
    **{name: {"type": "string", "format": "date"} for name in ("date", "dob")},
}
_PARAMETERS |= {
    "flights": {"type": "array", "items": _object_of("flight_number", "date")},
    "passengers": {"type": "array", "items": _object_of("first_name", "last_name", "dob")},
    "payment_methods": {"type": "array", "items": _object_of("payment_id", "amount")},
}
SCHEMAS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": function.__doc__,
            "parameters": _object_of(*list(inspect.signature(function).parameters)[1:]),
        },
    }
    for name, function in TOOLS.items()
]
