import pytest
from surrogate_fields.units import same_units


@pytest.mark.parametrize(
    "spellings",
    [
        ("K", "kelvin", "Kelvin", "degK", "degrees_K", " K ", "[K]"),
        ("degC", "°C", "Celsius", "degrees_Celsius", "deg C"),
        ("m", "metre", "meters", "METRES"),
        ("m/s", "m s-1", "m s^-1", "m.s-1", "m*s**-1", "metres per second", "m·s⁻¹", "m s^{-1}", "meter/sec"),
        ("Pa", "N/m2", "kg m-1 s-2", "kg/(m s^2)", "kg/m/s2", "pascals"),
        ("hPa", "mbar", "millibars", "100 Pa", "mb"),
        ("m2/s2", "(m/s)^2", "J/kg", "m**2 s**-2"),
        ("1/s", "s-1", "Hz", "/s"),
        ("h", "hours", "hr", "hours since 2020-01-01 00:00"),
        ("1", "-", "dimensionless", "kg/kg"),
        ("µm", "um", "micrometre", "microns", "10^-6 m", "1e-6 m"),
        ("degrees_east", "degree_E", "degrees"),
        ("psu", "PSU"),
    ],
)
def test_spellings_of_one_unit(spellings):
    assert [text for text in spellings if not same_units(spellings[0], text)] == []


@pytest.mark.parametrize(
    "pair",
    [
        *(("K", "degC"), ("degC", "degF"), ("m", "km"), ("mm", "Mm"), ("hours", "days"), ("min", "m")),
        *(("m/s", "cm/s"), ("ms", "m s"), ("ms-1", "m s-1"), ("m/s", "m/s2"), ("Pa", "hPa"), ("1", "%")),
        *(("g/kg", "kg/kg"), ("psu", "ppt"), ("rad", "deg"), ("m", "((m)) )0^ /")),
    ],
)
def test_units_that_differ(pair):
    assert not same_units(*pair)
