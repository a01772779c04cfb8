import datetime

import numpy as np

from tmjoa.stats.cases import Cases, levels


def test_missing_values_in_any_form():
    visits = [None, np.nan, datetime.date(2020, 1, 2)]
    cases = Cases(["007", "7", "7"], [0, 1, 1], visit=visits, age=[None, np.nan, 40])
    assert cases.clusters.tolist() == [0, 1, 1]
    assert cases.text("visit").tolist() == ["", "", "2020-01-02"]
    assert cases.text("site").tolist() == ["", "", ""]
    assert cases.age_bands([40, 20])[0].tolist() == ["", "", "40 and over"]


def test_the_rarest_of_very_many_sites_are_pooled():
    sites = [*range(100), 99, None]
    grouped = Cases(range(102), [0] * 102, site=sites).grouping("site")
    assert len(levels(grouped)) == 30
    assert grouped[-4:].tolist() == ["71 others", "99", "99", ""]
