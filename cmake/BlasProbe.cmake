# BlasProbe
