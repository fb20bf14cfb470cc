#include <agenarc_plugin.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

// Counts the primes up to a limit. With more than one number to read, use a JSON library.
struct CountPrimes {
  std::string execute(const std::string& request) {
    long long limit = -1;
    std::sscanf(request.c_str(), R"({ "inputs" : { "limit" : %lld)", &limit);
    if (limit < 0 || limit > 1000000000) {
      throw std::invalid_argument("limit should be a number from 0 to 1,000,000,000");
    }
    std::vector<bool> is_composite(limit + 1);
    long long count = 0;
    for (long long n = 2; n <= limit; ++n) {
      if (is_composite[n]) continue;
      ++count;
      for (long long multiple = n * n; multiple <= limit; multiple += n) {
        is_composite[multiple] = true;
      }
    }
    return R"({"count": )" + std::to_string(count) + "}";
  }
};

AGENARC_OPERATOR(CountPrimes)
