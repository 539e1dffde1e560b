package guard

func (p RatePolicy) of(b bucket) bucket { return b.sized(p.Burst, p.perSecond(), p.Mode) }

func (p RatePolicy) perSecond() float64 { return float64(p.Limit) / p.Per.Seconds() }
