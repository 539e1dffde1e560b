package lists

import (
	"fmt"
	"slices"
	"strconv"
)

func ExampleMap() {
	fmt.Printf("%q\n", Map([]int{1, 2}, strconv.Itoa))
	// Output: ["1" "2"]
}

func ExampleStretches() {
	consecutive := func(a, b int) bool { return b == a+1 }
	fmt.Println(slices.Collect(Stretches([]int{1, 2, 4, 6, 7}, consecutive)), slices.Collect(Stretches(nil, consecutive)))
	// Output: [[1 2] [4] [6 7]] []
}
