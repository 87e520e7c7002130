package parse

import (
	"bytes"
	"fmt"
)

// An Order is that of the numbers in a date such as 01/02/2026.
type Order string

// The orders. The last is only for years of two digits, since one of four shows itself.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
	YearFirst  Order = "ymd"
)

var orders = [...]Order{DayFirst, MonthFirst, YearFirst}

// OrderEvidence is what some dates show of their order.
type OrderEvidence struct {
	Seen    bool                             // a date that needs an order
	against [len(orders)]string              // a date that rules each order out
	differ  [len(orders)][len(orders)]string // a date that two orders read differently
	last    []byte
}

// See takes a cell into account.
func (e *OrderEvidence) See(cell []byte) {
	start, _ := findClock(cell)
	if start > 0 && bytes.Equal(cell[:start], e.last) {
		return
	}
	if _, ok := (Style{}).Time(cell); ok {
		return
	}
	var readings [len(orders)]Moment
	valid := false
	for i, order := range orders {
		var ok bool
		readings[i], ok = Style{Order: order}.Time(cell)
		valid = valid || ok
	}
	if !valid {
		return
	}
	e.Seen, e.last = true, append(e.last[:0], cell[:start]...)
	for i, reading := range readings {
		if reading == missing && e.against[i] == "" {
			e.against[i] = string(cell)
		}
		for j, other := range readings {
			if reading != other && e.differ[i][j] == "" {
				e.differ[i][j] = string(cell)
			}
		}
	}
}

// Add takes other evidence into account.
func (e *OrderEvidence) Add(o *OrderEvidence) {
	e.Seen = e.Seen || o.Seen
	for i := range orders {
		e.against[i] = max(e.against[i], o.against[i])
		for j := range orders {
			e.differ[i][j] = max(e.differ[i][j], o.differ[i][j])
		}
	}
}

func (e *OrderEvidence) possible() (places []int) {
	for i := range orders {
		if e.against[i] == "" {
			places = append(places, i)
		}
	}
	return places
}

// Open reports whether further dates could settle what these leave open.
func (e *OrderEvidence) Open() bool { return e.Seen && len(e.possible()) > 1 }

// Order returns the one order that fits all dates, or any if all that fit read them alike.
func (e *OrderEvidence) Order() (Order, error) {
	possible := e.possible()
	switch {
	case !e.Seen:
		return "", nil
	case len(possible) == 0:
		return "", fmt.Errorf("the dates mix orders, as in %q and %q; make them alike, or give --date-order to reject those of the other", e.against[0], e.against[1])
	}
	for _, other := range possible[1:] {
		if example := e.differ[possible[0]][other]; example != "" {
			return "", fmt.Errorf("no date shows whether %q is %s or %s; say which with --date-order", example, orders[possible[0]], orders[other])
		}
	}
	return orders[possible[0]], nil
}
