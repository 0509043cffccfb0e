#include "support/catch.hpp"

using namespace kvsize;

TEST_CASE("arithmetic throws where it would wrap") {
  const Count largest = std::numeric_limits<std::int64_t>::max();
  CHECK(largest - 1 + 1 == largest);
  CHECK(Count(3'037'000'499) * 3'037'000'499 == 9'223'372'030'926'249'001);
  CHECK_THROWS_AS(Count(3'037'000'500) * 3'037'000'500, Overflow);
  CHECK_THROWS_AS(Count(-3'037'000'500) * 3'037'000'500, Overflow);
  CHECK_THROWS_AS(largest + 1, Overflow);
  CHECK_THROWS_AS(0 - largest - 2, Overflow);
  CHECK_THROWS_AS(Bytes(largest).scaled(2), Overflow);
  CHECK_THROWS_AS(largest / 0, Error);
}

TEST_CASE("rounding goes up only when there is a remainder") {
  CHECK(ceil_div(Count(32), 16) == 2);
  CHECK(ceil_div(Count(33), 16) == 3);
  CHECK(round_up(Count(20'000), 256) == 20'224);
  CHECK(gibibytes(1.5) == Bytes(1'610'612'736));
}
