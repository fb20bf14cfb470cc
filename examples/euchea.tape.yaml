version: 1
note: Scripted. It answers the problem in euchea.agrc/assets/sum.txt.
turns:
  - when: {user: Print their sum}
    times: any
    say: |
      The sum may not fit in 32 bits.

      ```cpp
      #include <iostream>

      int main() {
        int count;
        std::cin >> count;
        long long sum = 0;
        for (long long value; count-- > 0 && std::cin >> value;) sum += value;
        std::cout << sum << '\n';
      }
      ```
