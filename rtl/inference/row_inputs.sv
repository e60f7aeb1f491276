// What all columns of the array share. An interface, since a simulator would copy an array into each port.
interface row_inputs;
  // A row's input times each value of a weight's lower digits (0, 1, 2, 3) and of its top digit (0, 1, -2, -1).
  logic [9:0] multiples[configuration::SIDE][8];
endinterface
