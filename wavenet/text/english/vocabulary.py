"""The lists of English words that the rules for sentences, numbers and short forms go by."""

from __future__ import annotations


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(text: str) -> dict[str, str]:
    """Read entries like "kg=kilogram, ft=foot"."""
    entries = (entry.strip().partition("=") for entry in text.split(","))
    return {short: spoken for shorts, _, spoken in entries for short in shorts.split()}


MONTHS = _table(
    """Jan=January, Feb=February, Mar=March, Apr=April, May=May, Jun=June, Jul=July, Aug=August,
    Sep Sept=September, Oct=October, Nov=November, Dec=December"""
)
DAYS = _table(
    """Mon=Monday, Tue Tues=Tuesday, Wed=Wednesday, Thu Thur Thurs=Thursday, Fri=Friday,
    Sat=Saturday, Sun=Sunday"""
)
DAYS_AND_MONTHS = frozenset([*DAYS, *DAYS.values(), *MONTHS, *MONTHS.values()])

# Short forms, by what must stand beside them. espeak-ng knows those that map to themselves.
BEFORE_NAMES = _table(
    """Mr=Mr, Mrs=Mrs, Dr=Dr, Messrs=Messrs, Ms=Miz, Mx=Mix, Prof=Professor, St=Saint, Mt=Mount,
    Ft=Fort, Rev=Reverend, Fr=Father, Hon=Honorable, Pres=President, Gov=Governor, Sen=Senator,
    Rep=Representative, Gen=General, Col=Colonel, Maj=Major, Capt=Captain, Lt Lieut=Lieutenant,
    Sgt=Sergeant, Cpl=Corporal, Pvt=Private, Adm=Admiral, Cmdr=Commander, Det=Detective,
    Insp=Inspector, Supt=Superintendent, Mme=Madame, Mlle=Mademoiselle, Brig=Brigadier"""
)
AFTER_NAMES = _table(
    """St=Street, Dr=Drive, Ave=Avenue, Rd=Road, Blvd=Boulevard, Ln=Lane, Sq=Square, Hwy=Highway,
    Jr=Junior, Sr=Senior, Esq=Esquire, Corp=Corporation, Co=Company, Bros=Brothers"""
)
BEFORE_NUMBERS = {
    **_table(
        """fig=figure, figs=figures, vol=volume, vols=volumes, ch chap=chapter, p pg=page, pp=pages,
        para=paragraph, eq=equation, ext=extension, apt=apartment, tel=telephone,
        op=opus, nr=number, c ca=circa, approx=approximately"""
    ),
    **{short.lower(): month for short, month in MONTHS.items() if short != month},
}
ANYWHERE = _table(
    """vs=versus, approx=approximately, dept=department, govt=government, misc=miscellaneous,
    cf=compare, viz=namely, incl=including, w/o=without, w/=with, b/c=because, ph.d=PhD,
    e.g=for example, and/or=and or, n/a=not applicable"""
)

# The plural follows a slash, unless it only adds an s.
CURRENCIES = _table(
    """$=dollar, US$ USD=US dollar, A$ AU$ AUD=Australian dollar, C$ CA$=Canadian dollar,
    NZ$=New Zealand dollar, HK$=Hong Kong dollar, R$=real/reais, £ GBP=pound, € EUR=euro,
    ¥ JPY=yen/yen, ₹ INR Rs.=rupee, ₩=won/won, ₽=ruble, CHF=Swiss franc, ₿=bitcoin,
    S$=Singapore dollar"""
)
SCALES = _table("k=thousand, m mn mm mil=million, b bn=billion, t tn trn=trillion")
UNITS = _table(
    """km=kilometer, m=meter, cm=centimeter, mm=millimeter, μm µm=micrometer, nm=nanometer,
    mi=mile, yd yds=yard, ft=foot/feet, in ″=inch/inches, ha=hectare, kg kgs=kilogram, g=gram,
    mg=milligram, μg µg mcg=microgram, lb lbs=pound, oz=ounce, l L=liter, ml mL=milliliter,
    cl=centiliter, dl dL=deciliter, μl µl μL µL=microliter, gal=gallon, tsp=teaspoon,
    tbsp=tablespoon, yr yrs=year, mo=month, wk wks=week, h hr hrs=hour, min mins=minute,
    s sec secs=second, ms=millisecond, μs µs=microsecond, ns=nanosecond,
    μM µM=micromolar/micromolar, mM=millimolar/millimolar, Hz=hertz/hertz,
    kHz=kilohertz/kilohertz, MHz=megahertz/megahertz, GHz=gigahertz/gigahertz, dB=decibel,
    kB KB=kilobyte, MB=megabyte, GB=gigabyte, TB=terabyte, KiB=kibibyte, MiB=mebibyte,
    GiB=gibibyte, W=watt, kW=kilowatt, MW=megawatt, GW=gigawatt, kWh=kilowatt hour,
    MWh=megawatt hour, V=volt, mV=millivolt, kV=kilovolt, mA=milliamp, mAh=milliamp hour, Ω=ohm,
    kΩ=kilo ohm, kJ=kilojoule, cal=calorie, kcal=kilocalorie, kPa=kilopascal, hPa=hectopascal,
    hp=horsepower/horsepower, px=pixel, ¢=cent, °=degree, ‰=per mille/per mille,
    °C ºC ℃=degree Celsius/degrees Celsius, °F ºF ℉=degree Fahrenheit/degrees Fahrenheit,
    mph=mile per hour/miles per hour, kph=kilometer per hour/kilometers per hour,
    kbps=kilobit per second/kilobits per second, Mbps=megabit per second/megabits per second,
    Gbps=gigabit per second/gigabits per second, fps=frame per second/frames per second"""
)
PERIODS = _words("second minute hour day night week month year person head share")
# What a large number is likely to count. After one of these, 1500 is no year, and 5m no length.
COUNTABLES = _words(
    """people men women children feet users viewers views followers subscribers customers residents
    inhabitants members students workers soldiers troops employees visitors patients participants
    cases deaths votes jobs homes copies units items words pages lines files downloads parameters
    tokens samples steps points times years days hours miles meters metres kilometers kilometres
    acres tons tonnes pounds dollars euros calories bytes"""
)

# Nouns that a numeral counts, as in "Chapter IV", and with them those that a letter labels.
COUNTED_NOUNS = _words(
    """chapter chapters part parts book act scene volume vol canto war phase type stage class
    section level grade title article table plate episode series tier category psalm lesson bowl"""
)
LABELLED_NOUNS = COUNTED_NOUNS | _words(
    """annex appendix block exhibit figure gate group hepatitis model option plan point room row
    schedule seat step team unit vitamin"""
)
# Names after which a numeral is an ordinal.
REGNAL_NAMES = _words(
    """Albert Alexander Alfonso Alfred Amenhotep Anne Baldwin Benedict Boniface Carlos Casimir
    Catherine Charles Christian Clement Cleopatra Constantine Cyrus Darius David Edward Elizabeth
    Felipe Ferdinand Francis Frederick George Gregory Gustav Gustavus Harald Harold Henri Henry
    Innocent Isabella Ivan James John Joseph Julius Justinian Leo Leopold Louis Ludwig Margaret
    Mary Maximilian Mehmed Mohammed Murad Napoleon Nicholas Otto Paul Pedro Peter Philip Pius
    Ptolemy Rama Ramesses Ramses Richard Robert Selim Sixtus Stephen Thomas Thutmose Urban Victor
    Wilhelm William Xerxes"""
)
# Words that are never names, so that a capital on one shows a new sentence.
SENTENCE_OPENERS = _words(
    """a about after again all also although an and another any anyone are as at be because been
    before both bring but by can could did does don each even every everybody everyone everything
    finally for from get give go had has have he her here him his how however i if in instead into
    is it its just keep let look many maybe me meanwhile most much must my neither never next no
    nobody none nor not nothing now of oh on once one only or other our out over perhaps please
    see several she should since so some somebody someone something sometimes still such take that
    the their them then there these they this those though thus to today too two under unless until
    up was we well were what when where whether which while who why with without would yes yet you
    your"""
)
